from treadle.agent.keeper.protocol import Holding
from treadle.agent.link import AgentLink
from treadle.model.jobs import Launch
from treadle.model.link import Define, Start


def test_a_run_that_kills_each_keeper_fails_after_three():
    link = AgentLink(lambda _: 1000, lambda _: None)
    link.connected()
    link.from_manager(Define(1, "ann", 1, Launch(command=("true",))))
    link.from_manager(start := Start(7, 1, 0, 1, 1, ""))
    for _ in range(3):
        link.from_keeper(1000, Holding([], []))
        assert start in link.to_keepers[1000] and not link.to_manager
        link.keeper_gone(1000)
    link.from_keeper(1000, Holding([], []))
    (exited,) = link.to_manager
    assert (exited.run, exited.exit_code) == (7, 126) and "keepers/1000.log" in exited.message


def test_with_no_keeper_to_be_had_a_run_that_had_begun_is_lost_and_one_that_waits_fails():
    link = AgentLink(lambda _: 1000, lambda _: None)
    link.connected()
    link.from_keeper(1000, Holding([], []))
    link.from_manager(Define(1, "ann", 2, Launch(command=("true",))))
    link.from_manager(Start(7, 1, 0, 1, 1, ""))
    link.keeper_gone(1000)
    link.from_manager(Start(8, 1, 1, 1, 1, ""))
    link.keeper_failed(1000, "No keeper.")
    assert [(each.run, each.exit_code, each.launched) for each in link.to_manager] == [(7, None, True), (8, 126, False)]
