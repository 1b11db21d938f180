"""Forward models, which turn curves into data. `model` is the interface that the layers above rely on."""
