"""How the console looks: templates, charts and assets. It knows the model, and nothing of the manager."""
