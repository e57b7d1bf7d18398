"""PageRank and HITS against NetworkX, and against plain repetition of their rules."""

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

from tests.benchmarks import public


def column(con, statement, name="score"):
    table = con.execute(statement)
    return dict(zip(table["node"].to_pylist(), table[name].to_pylist(), strict=True))


def random_links(con, seed, nodes=30, count=70):
    """With loops, repeated links and nodes that lead nowhere."""
    random = np.random.default_rng(seed)
    links = pa.table(
        {
            "a": random.integers(nodes - 5, size=count),
            "b": random.integers(nodes, size=count),
            "w": random.integers(1, 9, size=count),
        }
    )
    con.register("links", links)
    return [tuple(link.values()) for link in links.to_pylist()]


@pytest.fixture
def emails(con):
    path = public.locate("graph/email-Eu-core.txt")
    pairs = np.loadtxt(path, np.int64)
    con.register("emails", pa.table({"sender": pairs[:, 0], "receiver": pairs[:, 1]}))
    return nx.DiGraph(pairs.tolist())


def test_pagerank_of_the_email_network(con, emails):
    expected = nx.pagerank(emails, tol=1e-15, max_iter=10_000)
    found = column(con, "MINE PAGERANK FROM emails")
    assert found.keys() == expected.keys()
    assert sum(abs(found[node] - expected[node]) for node in found) < 1e-8
    assert list(found)[:20] == sorted(expected, key=expected.get, reverse=True)[:20]


def test_hits_of_the_email_network(con, emails):
    for name, expected in zip(("hub", "authority"), nx.hits(emails, 10_000, 1e-13), strict=True):
        length = np.linalg.norm(list(expected.values()))
        scaled = {node: score / length for node, score in expected.items()}
        assert column(con, "MINE HITS FROM emails", name) == pytest.approx(scaled, abs=1e-10)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("directed", [True, False])
def test_weighted_personalized_pagerank(con, seed, directed):
    graph = nx.MultiDiGraph() if directed else nx.MultiGraph()
    graph.add_weighted_edges_from(random_links(con, seed))
    liked = {node: 1 for node in graph if node % 7 == 0}
    expected = nx.pagerank(graph, 0.7, liked, tol=1e-15, max_iter=10_000)
    statement = f"""MINE PAGERANK ANALYZE w FOR liked WHERE node % 7 = 0 FROM links
                    WITH damping = 0.7, directed = {directed}"""
    assert column(con, statement) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_hits_around_roots_is_the_limit_of_its_rule(con, seed):
    links = random_links(con, seed)
    base = {end for a, b, _ in links if min(a, b) < 3 for end in (a, b)}
    matrix = np.zeros((30, 30))
    for a, b, weight in links:
        matrix[a, b] += weight * ({a, b} <= base)
    statement = "MINE HITS ANALYZE w FOR roots WHERE node < 3 FROM links"
    for rounds, clause in ((2, " WITH passes = 2"), (5_000, "")):
        hubs = np.ones(30)
        for _ in range(rounds):
            authorities = matrix.T @ hubs / np.linalg.norm(matrix.T @ hubs)
            hubs = matrix @ authorities / np.linalg.norm(matrix @ authorities)
        for name, scores in (("authority", authorities), ("hub", hubs)):
            expected = {node: scores[node] for node in base}
            assert column(con, statement + clause, name) == pytest.approx(expected, abs=1e-9)


def test_hits_settles_where_two_communities_nearly_tie(con):
    """Stars of 5,001 and 5,000 links: plain repetition would need 100,000 rounds."""
    con.execute("CREATE TABLE stars AS SELECT range + 2, range % 2 FROM range(10001)")
    found = column(con, "MINE AUTHORITIES FROM stars LIMIT 2", "authority")
    assert found == pytest.approx({0: 1, 1: 0}, abs=1e-9)


@pytest.mark.parametrize("kind", ["PAGERANK", "AUTHORITIES", "HUBS"])
def test_the_order_does_not_depend_on_that_of_the_rows(con, kind):
    random_links(con, 0, nodes=300, count=500)
    twins = "SELECT 'n' || (a + c), 'n' || (b + c) FROM links, (VALUES (0), (1000)) AS t(c)"
    first, second = (
        con.execute(f"MINE {kind} FROM ({twins} ORDER BY hash(a, b, c, {n}))") for n in (1, 2)
    )
    assert first["node"] == second["node"]


def test_a_chart_gets_the_links_between_the_rows_shown(con):
    """c ranks first and a second. Their links to b are not among the rows."""
    web = "(VALUES ('a', 'b'), ('a', 'c'), ('a', 'c'), ('b', 'c'), ('c', 'a'))"
    [result] = con.results(f"MINE PAGERANK FROM {web} LIMIT 2")
    assert result.backdrop(result.table).to_pydict() == {"source": [0, 1], "target": [1, 0]}
