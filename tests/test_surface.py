"""What programs may be written against. A change here is a decision about compatibility."""

import ferryman
from ferryman import actors, testing, transports
from ferryman.cli import COMMANDS

NAMES = """
    Broker Webhook
    Settings Kafka RabbitMQ Producer Consumer Table Part Lookup RecordSet Rules Debezium Limits Retention
    Event EventHandler OnChange OnMessage Job Again Step Ok Fail Mirror
    Change Outgoing Incoming IncomingMessage OutgoingMessage FerrymanError Reject Wait
    accept batch database emit emit_async enqueue enqueue_async enqueue_many is_incoming suppress"""
ACTORS = """
    broker clock tick dispatch_incoming dispatch_jobs dispatch_outgoing
    dedupe serialize publish load deserialize jobs backfill emit enqueue requeue"""
TRANSPORTS = "Broker Envelope Finding Outage Reader Record Report Sender Subscription Topology send_in_rounds"
TESTING = "BrokerContract Pipeline Published ferryman_database ferryman_postgres ferryman_settings pipeline"
PIPELINE = "advance clear drain feed published run runs schema_registry_url"
COMMAND_NAMES = """
    init dev migrate uninstall check status routes messages show find trace requeue discard erase pause resume workers
    audit backfill replay skip gaps verify rules asyncapi emit jobs flows console"""
FUNCTIONS = {
    "emit(text,json)",
    "emit(text,jsonb)",
    "emit(text,text)",
    "enqueue(text,text,bytea)",
    "enqueue(text,text,json)",
    "enqueue(text,text,jsonb)",
    "enqueue(text,text,text,json,json,text,text,text,text,text,boolean,bytea)",
    *(
        f"enqueue(ferryman.producer_name,text,{arguments},interval,timestamp with time zone)"
        for arguments in ("bytea", "json", "jsonb", "text,json,json,text,text,text,text,text,boolean,bytea")
    ),
    "is_incoming()",
}
MESSAGE = "id status key topic message_id type body headers partition offset attempts error finished_at"
VIEWS = {
    "outgoing": f"{MESSAGE} producer data registered_at",
    "incoming": f"{MESSAGE} consumer loaded_at log",
    "jobs": "id kind name event status step params done total error created_at finished_at",
}


def test_python_names():
    for module, names in ((ferryman, NAMES), (actors, ACTORS), (testing, TESTING), (transports, TRANSPORTS)):
        assert sorted(module.__all__) == sorted(names.split())
        assert all(hasattr(module, name) for name in module.__all__)
    assert [name for name in dir(testing.Pipeline) if not name.startswith("_")] == PIPELINE.split()


def test_commands():
    assert sorted(COMMANDS) == sorted(COMMAND_NAMES.split())


def test_sql_functions_and_views(shop):
    shop.configure()
    found = shop.sql(
        """select substr(oid::regprocedure::text, 10) from pg_proc
        where pronamespace = 'ferryman'::regnamespace and proname = any (%s)""",
        [function.partition("(")[0] for function in FUNCTIONS],
    )
    assert {function for (function,) in found} == FUNCTIONS
    for view, columns in VIEWS.items():
        present = shop.sql("select attname::text from pg_attribute where attrelid = %s::regclass", f"ferryman.{view}")
        assert set(columns.split()) <= {column for (column,) in present}
