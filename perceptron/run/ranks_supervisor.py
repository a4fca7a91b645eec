"""Seeing a run with RANKS through. It has one job, whose progress shows in the rounds that it leaves in WORK."""

from perceptron.executors.make.failures import MakeFailed
from perceptron.graph.jobs import FINISH, SCORE_TEST, TOTALS, Job
from perceptron.graph.rules import Backlog
from perceptron.jobs import schedule
from perceptron.run.delivery import deliver_file
from perceptron.run.supervisor import Supervisor, has_nothing_to_learn, is_finished
from perceptron.workspace.visibility import looks_at


class RanksSupervisor(Supervisor):
    def see_through(self) -> None:
        self._persist(self._train)

    def _train(self) -> None:
        run = self._run
        with self._turn_at([run.plan.folders.train], self._is_needed) as is_ours:
            if is_ours and self._is_needed():
                _, backlog = schedule.all_that_is_left(run)
                self._do_job(backlog)
                if not (run.plan.trial or has_nothing_to_learn(run)):
                    deliver_file(run, run.path(Job(FINISH, run.rounds().best.number)))
            if is_ours:
                self._cleaner.remove_old_rounds({})
        self._show_progress()

    def _do_job(self, backlog: Backlog) -> None:
        run = self._run
        try:
            self._executor.execute(run, backlog, self._show_progress, self._progress.say_aside)
        except MakeFailed:
            self._show_progress()  # what was understood of the data may explain the failure
            raise
        if not any(self._has_left_result() for _ in looks_at(*(run.path(Job(stage)) for stage in (FINISH, TOTALS)))):
            raise self._jobs_left_undone()

    def _knows_data(self) -> bool:
        return self._run.has_key_count() and not self._run.missing([Job(TOTALS)])

    def _is_needed(self) -> bool:
        return not (self._knows_data() and (has_nothing_to_learn(self._run) or is_finished(self._run)))

    def _has_left_result(self) -> bool:
        run, rounds = self._run, self._run.rounds()
        if not self._is_needed():
            return True
        outputs = [Job(FINISH, rounds.best.number), *run.plan.jobs(SCORE_TEST, rounds.best.number)]
        return self._knows_data() and rounds.have_ended and not run.missing(outputs)

    def _show_progress(self) -> None:
        if not self._progress.is_introduced and self._knows_data():
            self._progress.introduce(self._run.key_count)
        self._progress.update()
