"""The processes that judge plans, so that a diagnosis never holds the interpreter that serves locks."""
