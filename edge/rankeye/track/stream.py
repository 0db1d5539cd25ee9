"""Following individuals through video (thesis 9.9, 10.2).

Each track is followed from where it last was, by its likeness or else by the aligner. The whole frame is
searched only when a track is lost, or when something has moved and a newcomer would otherwise wait too long.
"""

from typing import TYPE_CHECKING, Any, Final

from librt.vecs import vec
from mypy_extensions import i16, i64

from rankeye.image.plane import Pyramid, plane_of
from rankeye.image.pose import ONE, Pose, same_object
from rankeye.locate.finder import MIN_SIZE, among, in_frame
from rankeye.sighting import Sighting, best_first
from rankeye.stopwatch import lap
from rankeye.track.evidence import Evidence
from rankeye.track.lucas_kanade import Likeness
from rankeye.track.motion import Motion

if TYPE_CHECKING:
    from rankeye.recognizer import Recognizer

SEARCH_EVERY: Final = 5  # frames, while the scene moves
STILL_SEARCH_EVERY: Final = 64  # frames, even if nothing moves
EAGER: Final = 10  # frames after a track is lost, on each of which it is looked for
MAX_UNCONFIRMED: Final = 12  # searches that a track outlives without the detector seeing it
SETTLED: Final = 8  # frames of evidence, after which a track that looks the same is not judged every time
JUDGE_EVERY: Final = 3
KEEP_ID: Final = 30  # frames for which someone who was lost gets their id back
MAX_LOST: Final = 16  # lost tracks remembered, so that stepping out of view wins no fresh tries


class Track:
    def __init__(self, pose: Pose) -> None:
        self.pose = pose
        self.id: i64 = 0  # none yet
        self.evidence = Evidence(0)
        self.former: Evidence | None = None  # set aside for a frame, in case the change was a glitch
        self.unconfirmed: i64 = 0
        self.judged: i64 = 0  # the frame on which it was last judged, and the verdict
        self.nearest: i64 = 0
        self.score: i64 = 0
        self.likeness: Likeness | None = None  # how it looked then, if the verdict was settled
        self.resting = False  # whether that verdict stands for this frame


class Stream:
    """One camera's frames, in order. It keeps state, so give each camera and thread its own."""

    def __init__(self, model: "Recognizer", min_size: i64) -> None:
        self.model = model
        self.min_size = min_size
        self.motion = Motion(min_size if min_size else MIN_SIZE)
        self.tracks: list[Track] = []
        self.lost: list[Track] = []
        self.frame: i64 = 0
        self.searched: i64 = 0  # the frame of the last search
        self.last_id: i64 = 0
        # Both suit about 25 frames a second. A caller who knows the rate may set them.
        self.search_every: i64 = SEARCH_EVERY
        self.keep_id: i64 = KEEP_ID

    def push(self, frame: Any) -> list[Sighting]:
        """As `Recognizer.identify`, but each sighting has a track, and a score pooled over its frames."""
        pyramid = Pyramid(plane_of(frame))
        lap("frame")
        self.frame += 1
        cut = self.motion.is_cut(pyramid)
        lap("motion")
        if cut:
            self._lose(self.tracks)
        followed: list[Track] = []
        missing: list[Track] = []
        for track in self.tracks:
            pose = self._whereabouts(pyramid, track)
            if pose is None or not _fits(pyramid, pose) or among(pose, [other.pose for other in followed]):
                missing.append(track)
            else:
                track.pose = pose
                followed.append(track)
        waited = self.frame - self.searched
        just_lost = bool(self.lost) and self.frame - self.lost[-1].judged <= EAGER
        patience = (
            STILL_SEARCH_EVERY if not self.motion.has_moved() else 1 if just_lost else self.search_every
        )
        if cut or missing or waited >= patience:
            self._search(pyramid, followed, missing)
        return best_first([self._sighting(pyramid, track) for track in self.tracks])

    def _whereabouts(self, pyramid: Pyramid, track: Track) -> Pose | None:
        finder, likeness = self.model.finder, track.likeness
        alike = None if likeness is None else likeness.find(pyramid, track.pose)
        lap("follow")
        track.resting = alike is not None and self.frame - track.judged < JUDGE_EVERY
        if alike is not None and not track.resting:
            alike = finder.refine(pyramid, alike, rough=False)
        return alike or finder.follow(pyramid, track.pose)

    def _search(self, pyramid: Pyramid, followed: list[Track], missing: list[Track]) -> None:
        self.searched = self.frame
        self.motion.mark()
        for track in followed:
            track.unconfirmed += 1
        for pose in self.model.finder.find(pyramid, self.min_size, [track.pose for track in followed]):
            owner = _track_at(pose, pose.size(), followed)
            if owner is None:
                owner = _track_at(pose, 2 * pose.size(), missing)  # it may have moved fast
                if owner is None:
                    owner = Track(pose)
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
            settled = self.model.finder.can_follow and evidence.frames >= SETTLED and not evidence.unsupported
            track.judged, track.likeness = self.frame, Likeness(pyramid, track.pose) if settled else None
        return self.model.sighting(pyramid, track.pose, track.nearest, track.score, int(track.id))

    def _judge(self, pyramid: Pyramid, track: Track) -> None:
        model = self.model
        vector = model.describer.describe(pyramid, track.pose)
        scores = model.scores(vector)
        former, track.former = track.former, None
        if not track.id:
            self._introduce(track, vector)
        elif former is not None and former.admits(vector, scores):
            track.evidence = former
        elif former is not None:  # for two frames now, it is someone else
            replaced = Track(track.pose)
            replaced.id, replaced.evidence, replaced.judged = track.id, former, track.judged
            self._introduce(track, vector)
            self._lose([replaced])
        elif not track.evidence.admits(vector, scores):
            track.former, track.evidence = track.evidence, Evidence(track.evidence.tries)
        nearest, score = model.verdict(scores)
        track.evidence.weigh(nearest, score)
        track.nearest, track.score = model.verdict(track.evidence.add(vector, scores))
        track.evidence.note(track.nearest if track.score >= 0 else -1, scores)

    def _introduce(self, track: Track, vector: vec[i16]) -> None:
        """Start a track's evidence. Someone who was lost keeps their tries, perhaps their id, no name."""
        track.id, track.evidence = 0, Evidence(0)
        for earlier in reversed(self.lost):
            evidence = earlier.former or earlier.evidence
            if evidence.resembles(vector):
                self.lost.remove(earlier)
                track.evidence.tries = evidence.tries if evidence.named < 0 else 0
                track.id = earlier.id if self.frame - earlier.judged <= self.keep_id else 0
                break
        if not track.id:
            self.last_id += 1
            track.id = self.last_id


def _fits(pyramid: Pyramid, pose: Pose) -> bool:
    """A pose that is refined again on every frame could leave it, or grow until its products overflow."""
    limit = 4 * ONE * max(pyramid.width, pyramid.height)
    longest = max(max(pose.ux, pose.uy), max(pose.vx, pose.vy))
    backwards = min(min(pose.ux, pose.uy), min(pose.vx, pose.vy))
    return in_frame(pyramid, pose) and max(longest, -backwards) < limit


def _track_at(pose: Pose, size: i64, tracks: list[Track]) -> Track | None:
    """The nearest of the tracks within half of `size`."""
    nearest: Track | None = None
    least: i64 = 0
    for track in tracks:
        across, down = (pose.x - track.pose.x) >> 8, (pose.y - track.pose.y) >> 8
        distance = across * across + down * down
        if same_object(pose, size, track.pose, track.pose.size()) and (nearest is None or distance < least):
            nearest, least = track, distance
    return nearest
