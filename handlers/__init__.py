"""This deployment's serializers, handlers, rules and flows. The settings name them by their dotted names."""
