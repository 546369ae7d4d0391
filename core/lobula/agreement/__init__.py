"""How readers agree: overlap, consensus and reliability."""
