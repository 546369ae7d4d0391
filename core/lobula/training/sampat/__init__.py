"""The classifier and experiments of Sampat, Bovik and Markey, 2005."""
