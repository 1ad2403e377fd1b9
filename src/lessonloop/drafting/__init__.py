"""From a theme to a tried draft and its request, for `propose` and `audit` alike."""
