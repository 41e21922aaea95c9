from ferryman import Consumer, Producer, accept
from ferryman.operations.erasure import erase
from ferryman.operations.messages import MessageFilter


def test_erasure_names_the_runs_that_sent_a_message_or_got_it_as_a_reply(flows):
    flows.define(
        """
        - {id: ask, use: enqueue, with: {producer: asks, key: "${event.who}", data: {n: 1}, reply_to: answers}}
        - {id: answer, use: wait, with: {reply: "${ask}", timeout: 1h}}""",
        Producer("asks"),
        Consumer("answers", topics=["answers"], handler=accept),
    )
    ann, bob = flows.run(who="ann").job.id, flows.run(who="bob").job.id
    ((asked,),) = flows.shop.sql("select correlation_id from ferryman.outgoing where key = 'ann'")
    flows.shop.feed("answers", {"key": "a", "body": '"Elm Street"', "correlation_id": asked})
    flows.finish(ann)

    def holders(direction, key):
        return [(it.id, it.noun, it.has_copy) for it in erase(MessageFilter(direction, key=key), by="test").holders]

    assert holders("incoming", "a") == [(ann, "run", True)]
    assert flows.shop.sql("select count(*) from ferryman.signal") == [(0,)]
    assert holders("outgoing", "bob") == [(bob, "run", True)]
    assert holders("incoming", "bob") == [(bob, "run", False)]
