"""Formulas: their syntax, term algebra, expressions, bases and design matrices."""
