"""`make demo`. retina.jpg is a left eye photographed by Mikael Häggström, who released it under CC0."""
