"""The user's table: checked columns and labels, and the response with how it was measured."""
