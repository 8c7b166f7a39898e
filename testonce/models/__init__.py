"""Every kind of model behind one small protocol, and how a model is stored."""
