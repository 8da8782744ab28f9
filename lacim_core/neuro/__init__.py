"""Brain MRI: the MNI template, registration, cohort tables and regions."""
