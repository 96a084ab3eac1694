"""AdaptDel+: choosing the expected kept length k for each range of text lengths."""
