"""ImageNet networks that map grey images to the feature maps of their stages."""
