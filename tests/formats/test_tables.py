import csv

from chain_examples import samples_of

from heterotree.api.chain_tables import split_table


def test_a_chains_split_table_keeps_names_with_commas_and_quotes_apart():
    chain = ["""(('a, b':1,'c "d"':1):1,e:1,f:1,g:1);"""] * 4
    (row,) = csv.DictReader(split_table(samples_of(chain, chain), 0), delimiter="\t")
    assert next(csv.reader([row["taxa"]])) == ["a, b", 'c "d"']
