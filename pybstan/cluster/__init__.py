"""Work on other processes and machines: executors, partitioned tables, and passes over them."""
