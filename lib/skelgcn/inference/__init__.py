"""Using trained weights: prediction, saliency, export and streams."""
