"""Rules wait for the rows in their way, as a mirror does."""

from ferryman import Consumer, Rules
from tests.rules.mirror.delivery import send, unfinished


def test_rules_settle_deletes_unique_values_and_positions(shop, write):
    shop.sql("""
        create table team (id serial primary key, code text unique not null, name text unique not null, captain_id int);
        create table player (id serial primary key, code text unique not null, team_id int references team);
        alter table team add foreign key (captain_id) references player deferrable initially deferred;
        create table shirt (id serial primary key, team_id int references team, code text, unique (team_id, code),
            position int not null check (position > 0), unique (team_id, position))""")  # fmt: skip
    team = """
        table: team
        match: [code]
        strict: true
        fields:
          code: code
          name: name
          shirts: {rows: shirt, by: [team_id], match: [code], fields: {code: code, position: position}}
    """
    rules = {"shop.team": Rules(write("team.yaml", team))}
    rules["shop.player"] = Rules(write("player.yaml", "{table: player, match: [code], fields: {code: code}}"))
    shop.configure(Consumer("copy", topics=list(rules), handlers=rules))

    def state(code, name, shirts=""):
        listed = [{"code": each, "position": n} for n, each in enumerate(shirts, 1)]
        return ("team", code, {"code": code, "name": name, "shirts": listed})

    send(shop, state("A", "ants", "xyz"), state("B", "bees"), ("player", "P", {"code": "P"}))
    ids = shop.sql("select id from shirt order by code")
    send(shop, state("A", "ants", "zxy"))
    assert shop.sql("select string_agg(code, '' order by position) from shirt") == [("zxy",)]
    assert shop.sql("select id from shirt order by code") == ids

    send(shop, state("A", "bees", "x"), state("C", "ants"))
    held = 'constraint "team_name_key": the row team (id)=({}) has yet to give up (name)=(bees)'
    assert unfinished(shop)[0] == ("A", "waiting", held.format(*shop.sql("select id from team where code = 'B'")[0]))
    send(shop, state("B", "ants"))
    assert shop.sql("select code, name from team order by 1") == [("A", "bees"), ("B", "ants")]
    send(shop, state("C", "cats"))
    assert unfinished(shop) == []

    shop.sql("""update player set team_id = (select id from team where code = 'A');
        update team set captain_id = (select id from player) where code = 'A'""")  # fmt: skip
    send(shop, ("player", "P", None))
    assert "team_captain_id_fkey" in unfinished(shop)[0][2]
    send(shop, ("team", "A", None))
    assert (shop.sql("select code from team union all select code from player order by 1"), unfinished(shop)) == (
        [("B",), ("C",)],
        [],
    )
