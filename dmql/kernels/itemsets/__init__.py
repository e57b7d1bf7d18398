"""The search for itemsets, and what is made of them: closed sets, rules and matches."""
