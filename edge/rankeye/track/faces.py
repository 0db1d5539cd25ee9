"""The policy for faces: follow each one cheaply, pool its scores, and withdraw a name that is in doubt.

A track is followed from where it last was, by its template or else by the aligner. The whole frame is
searched only when a track is lost, or when something has moved and a newcomer would otherwise wait too long.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i16, i64

from rankeye.classifier import Classifier
from rankeye.image.plane import Pyramid
from rankeye.image.pose import ONE, Pose, same_object
from rankeye.integers import clamp
from rankeye.locate.finder import MIN_SIZE, Finder, among
from rankeye.locate.locator import Box, in_frame, overlap
from rankeye.sighting import Sighting
from rankeye.stopwatch import lap
from rankeye.track.evidence import Evidence, Pooling
from rankeye.track.lucas_kanade import Template
from rankeye.track.tracker import Timeline, Tracker

NOTICE: Final = 0.2  # seconds between searches while the scene moves
SEARCH_EVERY: Final = 5  # the most frames that this may be
EAGER: Final = 10  # frames after a track is lost, on each of which it is looked for
MAX_UNCONFIRMED: Final = 12  # searches that a track outlives without the detector seeing it
SETTLED: Final = 8  # frames of evidence, after which a track that looks the same is not judged every time
JUDGE_EVERY: Final = 3  # frames, for such a track
RETURN_SECONDS: Final = 2.0  # a face that returns within this time gets its track id back
RETURN_FRAMES: Final = 30  # the fewest frames that this may be
MAX_LOST: Final = 16  # lost tracks remembered, so that stepping out of view wins no fresh tries


class Track:
    def __init__(self, pose: Pose, evidence: Evidence) -> None:
        self.pose = pose
        self.box: Box = (0, 0, 1, 1)  # as last reported
        self.id: i64 = 0  # 0 until it is first judged
        self.began: i64 = 0  # the frame on which it got that id
        self.evidence = evidence
        self.former: Evidence | None = None  # set aside for a frame, in case a change of face was a glitch
        self.unconfirmed: i64 = 0  # searches since the detector last saw it
        self.judged: i64 = 0  # the frame on which it was last judged
        self.nearest: i64 = 0  # the verdict then
        self.score: i64 = 0
        self.last_name: i64 = -1  # the latest name that this id was given, if any
        self.template: Template | None = None  # how it looked when judged, if the verdict was settled
        self.resting = False  # whether that verdict stands for this frame, without judging again


class FaceTracker(Tracker):
    def __init__(self, classifier: Classifier, finder: Finder, min_size: i64, first_track: i64) -> None:
        super().__init__(classifier, min_size, Timeline(min_size if min_size else MIN_SIZE, first_track))
        self.finder = finder
        self.pooling = Pooling(classifier.extractor.thresholds)
        self.tracks: list[Track] = []
        self.lost: list[Track] = []  # the latest last

    def update(self, pyramid: Pyramid) -> list[Sighting]:
        timeline = self.timeline
        if timeline.cut:
            self._lose(self.tracks)
        followed: list[Track] = []
        missing: list[Track] = []
        for track in self.tracks:
            pose = self._follow(pyramid, track)
            if pose is None or not _fits(pyramid, pose) or among(pose, [other.pose for other in followed]):
                missing.append(track)
            else:
                track.pose = pose
                followed.append(track)
        just_lost = bool(self.lost) and timeline.frame - self.lost[-1].judged <= EAGER
        every = 1 if just_lost else clamp(timeline.frames_in(NOTICE, SEARCH_EVERY), 1, SEARCH_EVERY)
        if timeline.cut or missing or timeline.search_is_due(every):
            self._search(pyramid, followed, missing)
        return [self._sighting(pyramid, track) for track in self.tracks]

    def _follow(self, pyramid: Pyramid, track: Track) -> Pose | None:
        """Where the track's face is now, or None if that takes a search."""
        template = track.template
        pose = None if template is None else template.find(pyramid, track.pose)
        lap("follow")
        track.resting = pose is not None and self.timeline.frame - track.judged < JUDGE_EVERY
        if pose is not None and not track.resting:
            pose = self.finder.refine(pyramid, pose, rough=False)
        return pose or self.finder.follow(pyramid, track.pose)

    def _search(self, pyramid: Pyramid, followed: list[Track], missing: list[Track]) -> None:
        """Search the whole frame, to confirm the followed tracks, recover the missing and start new ones."""
        self.timeline.note_search()
        for track in followed:
            track.unconfirmed += 1
        for pose in self.finder.find(pyramid, self.min_size, [track.pose for track in followed]):
            owner = _track_at(pose, pose.size(), followed)
            if owner is None:
                owner = _track_at(pose, 2 * pose.size(), missing)  # it may have moved fast
                if owner is None:
                    owner = Track(pose, Evidence(self.pooling, 0))
                    self.tracks.append(owner)
                else:
                    missing.remove(owner)
            owner.resting = owner.resting and pose is owner.pose
            owner.pose, owner.unconfirmed = pose, 0
        self._lose(missing + [track for track in followed if track.unconfirmed > MAX_UNCONFIRMED])

    def _lose(self, tracks: list[Track]) -> None:
        self.lost = (self.lost + tracks)[-MAX_LOST:]
        self.tracks = [track for track in self.tracks if track not in tracks]

    def _sighting(self, pyramid: Pyramid, track: Track) -> Sighting:
        if not track.resting:
            self._judge(pyramid, track)
            evidence = track.evidence
            settled = self.finder.can_follow and evidence.frames >= SETTLED and not evidence.unsupported
            track.template = Template(pyramid, track.pose) if settled else None
            track.judged = self.timeline.frame
        track.box = self.finder.box(pyramid, track.pose)
        sighting = self.classifier.sighting(track.box, track.nearest, track.score, int(track.id))
        sighting.continues = self._continued_by(track)
        return sighting

    def _judge(self, pyramid: Pyramid, track: Track) -> None:
        """Add this frame to the track's evidence, afresh if the face has changed, and give a verdict."""
        classifier = self.classifier
        vector = classifier.extractor.describer.describe(pyramid, track.pose)
        scores = classifier.scores(vector)
        former, track.former = track.former, None
        if not track.id:
            self._reidentify(track, vector)
        elif former is not None and former.admits(vector, scores):
            track.evidence = former
        elif former is not None:  # for two frames now, it has been someone else
            replaced = Track(track.pose, former)
            replaced.id, replaced.judged = track.id, track.judged
            replaced.box, replaced.last_name = track.box, track.last_name
            self._reidentify(track, vector)
            self._lose([replaced])
        elif not track.evidence.admits(vector, scores):  # the name is withdrawn, with its evidence
            track.former, track.evidence = track.evidence, Evidence(self.pooling, track.evidence.tries)
        nearest, score = classifier.verdict(scores)
        track.evidence.check_support(nearest, score)
        track.nearest, track.score = classifier.verdict(track.evidence.add(vector, scores))
        track.evidence.record(track.nearest if track.score >= 0 else -1, scores)
        if track.score >= 0:
            track.last_name = track.nearest

    def _reidentify(self, track: Track, vector: vec[i16]) -> None:
        """Give a face that has just appeared its id and fresh evidence.

        One that resembles a lost track keeps its count of failed tries and, if it returns soon, its id.
        It must still be recognised afresh.
        """
        track.id, track.evidence = 0, Evidence(self.pooling, 0)
        track.began, track.last_name = self.timeline.frame, -1
        for earlier in reversed(self.lost):
            evidence = earlier.former or earlier.evidence
            if evidence.resembles(vector):
                self.lost.remove(earlier)
                track.evidence.tries = evidence.tries if evidence.named < 0 else 0
                if self._just_left(earlier):
                    track.id, track.last_name = earlier.id, earlier.last_name
                break
        if not track.id:
            track.id = self.timeline.new_track()

    def _continued_by(self, track: Track) -> int | None:
        """The id of a named track that was just lost at this place, if this one is plausibly the same person.

        A turn of the head can change a face too much for `_reidentify`, while its name stays the nearest.
        """
        if self.lost and track.score > self.pooling.lost_score:
            for earlier in reversed(self.lost):
                follows = earlier.last_name == track.nearest and earlier.judged < track.began
                if follows and self._just_left(earlier) and overlap(earlier.box, track.box):
                    return int(earlier.id)
        return None

    def _just_left(self, lost: Track) -> bool:
        frames = max(self.timeline.frames_in(RETURN_SECONDS, RETURN_FRAMES), i64(RETURN_FRAMES))
        return self.timeline.frame - lost.judged <= frames


def _fits(pyramid: Pyramid, pose: Pose) -> bool:
    """Whether a followed pose is still in the frame, and small enough that its products cannot overflow."""
    limit = 4 * ONE * max(pyramid.width, pyramid.height)
    longest = max(max(pose.ux, pose.uy), max(pose.vx, pose.vy))
    backwards = min(min(pose.ux, pose.uy), min(pose.vx, pose.vy))
    return in_frame(pyramid, pose) and max(longest, -backwards) < limit


def _track_at(pose: Pose, size: i64, tracks: list[Track]) -> Track | None:
    """The track nearest to the pose, of those within half of `size`."""
    nearest: Track | None = None
    least: i64 = 0
    for track in tracks:
        across, down = (pose.x - track.pose.x) >> 8, (pose.y - track.pose.y) >> 8
        distance = across * across + down * down
        if same_object(pose, size, track.pose, track.pose.size()) and (nearest is None or distance < least):
            nearest, least = track, distance
    return nearest
