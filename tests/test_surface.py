"""What programs may be written against. A change here is a decision about compatibility."""

import ast
import inspect
import re
from collections import Counter

import ferryman
from ferryman import actors, testing, transports
from ferryman.cli import COMMANDS
from tests.processes import ROOT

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


def test_help_explains_each_argument_of_each_public_name():
    public = [getattr(module, name) for module in (ferryman, transports) for name in module.__all__]
    public = [it for it in public if inspect.isfunction(it) or inspect.isclass(it)]
    public += [testing.Pipeline, testing.Pipeline.feed, ferryman.Incoming.reply]
    unexplained = {}
    for it in public:
        text = inspect.getdoc(it)
        if "with the same arguments" not in text and not (inspect.isclass(it) and issubclass(it, Exception)):
            names = set(inspect.signature(it).parameters) - {"self", "args", "kwargs"}
            unexplained[it.__name__] = {name for name in names if name[0] != "_"} - set(re.findall(r"\w+", text))
    assert len(unexplained) > 40
    assert {name: its for name, its in unexplained.items() if its} == {}


def test_no_two_classes_of_the_library_share_a_name():
    files = [*ROOT.glob("ferryman/**/*.py"), *ROOT.glob("actors/*.py")]
    statements = [it for file in files for it in ast.parse(file.read_text("utf-8")).body]
    names = Counter(it.name for it in statements if isinstance(it, ast.ClassDef) and it.name[0] != "_")
    assert [name for name, count in names.items() if count > 1] == []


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
