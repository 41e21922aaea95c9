"""The stages that move messages. What both directions use is here, and each direction has a folder."""
