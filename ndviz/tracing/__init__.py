"""Records a function step by step, and knows which elements were used to compute which."""
