"""The model as published by Fernández-Caballero, Mira, Fernández and Delgado (2003)."""
