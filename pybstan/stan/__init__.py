"""Finding or installing CmdStan, compiling Stan programs into a cache, and running them."""
