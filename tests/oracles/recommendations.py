"""APPLY and EVALUATE for rules, by trying every rule on every basket."""

from collections import Counter
from fractions import Fraction


def recommend(rules, basket, top=None):
    """The items to offer, best first, each with the rules that tie as its best."""

    def merit(rule):
        return -rule["confidence"], -rule["lift"], len(rule["antecedent"])

    offers = {}
    for rule in sorted(rules, key=merit):
        if basket.issuperset(rule["antecedent"]):
            for item in set(rule["consequent"]) - basket:
                best = offers.setdefault(item, [])
                if not best or merit(rule) == merit(best[0]):
                    best.append(rule)
    return sorted(offers.items(), key=lambda offer: (merit(offer[1][0]), offer[0]))[:top]


def evaluate(rules, baskets, top=5):
    """Hide each item of each basket in turn, and see whether it is offered."""
    sales = Counter(item for basket in baskets for item in basket)
    best_sellers = sorted(sales, key=lambda item: (-sales[item], item))
    trials = [(item, basket - {item}) for basket in baskets if len(basket) > 1 for item in basket]
    hits = best_seller_hits = covered = 0
    for hidden, rest in trials:
        offered = [item for item, _ in recommend(rules, rest, top)]
        hits += hidden in offered
        covered += bool(offered)
        best_seller_hits += hidden in [item for item in best_sellers if item not in rest][:top]
    return {
        "hit_rate": Fraction(hits, len(trials)),
        "best_seller_hit_rate": Fraction(best_seller_hits, len(trials)),
        "coverage": Fraction(covered, len(trials)),
        "trials": len(trials),
    }
