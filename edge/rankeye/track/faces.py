"""The policy for faces: follow each cheaply, pool its scores, and withdraw a name once it is in doubt.

A track is followed from where it last was, by its template or else by the aligner. Describing is the dearest
step, so a face is judged on every frame only until its verdict is settled. After that it is judged when it
shows something new, and otherwise seldom.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i16, i64

from rankeye.classifier import Classifier
from rankeye.image.pose import ONE, Pose, among, same_object
from rankeye.image.pyramid import Pyramid
from rankeye.locate.area import Box
from rankeye.locate.finder import MIN_SIZE, Finder
from rankeye.locate.locator import in_frame, overlap
from rankeye.sighting import Sighting, one_face_a_name
from rankeye.stopwatch import lap
from rankeye.track.evidence import Evidence, Pooling
from rankeye.track.lookout import Lookout
from rankeye.track.lucas_kanade import RELATED, SIMILAR, Template, template_at
from rankeye.track.tracker import Timeline, Tracker

# Each wait in seconds has one in frames, for a stream that is given no times.
CONFIRM: Final = 0.25  # seconds for which the finder must be sure of a face that has no name
CONFIRM_FRAMES: Final = 3  # and the fewest frames, down to 5 frames a second
CHECK: Final = 0.08  # seconds between the finder's looks meanwhile, if the face stays as it was
PLAIN: Final = 3  # times the sureness that a find needs, which a half-covered face does not reach
EAGER: Final = 10  # frames after a track is lost, on each of which it is looked for where it was
MAX_UNSEEN: Final = 12  # searches of its place that a doubtful track outlives without the detector seeing it
SETTLED: Final = 2  # frames of evidence that settle a name, or that a face is plainly nobody's
SETTLED_CLOSE: Final = 6  # and that settle a score just short of a name
ALIGN: Final = 0.4  # seconds for which the template alone follows a settled face
ALIGN_FRAMES: Final = 10  # and the most frames
# Seconds for which a settled verdict stands: if the face has moved and is close to a name, if it has moved
# and is far from any, and if it looks the same.
JUDGE_CLOSE: Final = 0.3
JUDGE_FAR: Final = 1.0
JUDGE_SAME: Final = 2.0
USUAL_RATE: Final = 25  # frames a second
RETURN_SECONDS: Final = 2.0  # a face that returns within this time gets its track id back
RETURN_FRAMES: Final = 30  # the fewest frames that this may be
MAX_LOST: Final = 16  # lost tracks remembered, so that stepping out of view wins no fresh tries
STILL: Final = 20.0  # seconds after which a face that has never moved is taken for a picture
STILL_FRAMES: Final = 500
LEAST_STILL_FRAMES: Final = 10
LIVELY: Final = 30  # times as long, for a face that has moved before
MAX_PICTURES: Final = 64
GONE: Final = 2  # searches of the whole frame, running, that miss a picture; at one, someone may hide it


class Track:
    def __init__(self, pose: Pose, evidence: Evidence, frame: i64) -> None:
        self.pose = pose
        self.box: Box = (0, 0, 1, 1)  # as last reported
        self.id: i64 = 0  # 0 until it is first judged
        self.began = frame  # the frame on which it got that id
        self.seen = frame  # the last frame on which it was reported
        # Whether it is a face.
        self.sure: i64 = 0  # frames on which the finder was sure of it, less those on which it was not
        self.confirmed = False
        self.unseen: i64 = 0  # searches of its place since the finder was last sure of it
        self.anchor = pose  # where it has stayed since the frame `anchored`
        self.anchored = frame
        self.lively = False  # whether it has ever moved
        # Whose it is.
        self.evidence = evidence
        self.former: Evidence | None = None  # set aside while it is unclear whether the face is another's
        self.jumped = True  # whether its look changed all at once, on the frame when that was set aside
        self.judged = frame  # the frame on which it was last judged
        self.nearest: i64 = 0  # the index of the best name then
        self.score: i64 = 0
        self.flaw: str | None = None  # of the view then
        self.look: Template | None = None  # and how it looked
        self.widest: i64 = 0  # the greatest `_width` at which it has been judged
        self.last_name: i64 = -1  # the latest name that this id was given, if any
        # How it is followed.
        self.template: Template | None = None  # how it looked in the last frame
        self.aligned = frame  # the frame on which the aligner last placed it
        self.match: Template | None = None  # how it looks in this frame, if that template was found in it
        self.alike = False  # whether it looks in this frame as in the last, and so is the same face


class FaceTracker(Tracker):
    def __init__(
        self, classifier: Classifier, finder: Finder, min_size: i64, first_track: i64, ignored: list[Box]
    ) -> None:
        super().__init__(classifier, min_size, Timeline(min_size if min_size else MIN_SIZE, first_track))
        self.finder = finder
        self.lookout = Lookout(finder, self.timeline, min_size, ignored)
        self.pooling = Pooling(classifier.extractor.thresholds)
        self.tracks: list[Track] = []
        self.lost: list[Track] = []  # the latest last
        self.pictures: list[Track] = []  # of faces that never move, such as portraits on the wall

    def skips(self) -> bool:
        return not self.tracks and self.lookout.dozes()

    def look_at(self, pyramid: Pyramid) -> None:
        """While every face looks as it did, the scene was not cut, and only a search needs its movement."""
        steady = bool(self.tracks)
        for track in self.tracks:
            template = track.template
            track.match = None if template is None else template.find(pyramid, track.pose)
            steady = steady and track.match is not None
        lap("follow")
        if not steady or self.lookout.is_due():
            super().look_at(pyramid)
        self.timeline.cut = self.timeline.cut and not steady

    def update(self, pyramid: Pyramid) -> list[Sighting]:
        followed: list[Track] = []
        missing: list[Track] = []
        if self.timeline.cut:
            self._lose(self.tracks)
        for track in self.tracks:
            pose = self._follow(pyramid, track)
            if pose is None or not _fits(pyramid, pose) or among(pose, [other.pose for other in followed]):
                missing.append(track)
            else:
                track.pose = pose
                followed.append(track)
        self._search(pyramid, followed, missing)
        self.tracks = [track for track in self.tracks if self._is_alive(track)]
        return one_face_a_name([self._sighting(pyramid, track) for track in self.tracks])

    def _follow(self, pyramid: Pyramid, track: Track) -> Pose | None:
        """Where the track's face is now, or None if that takes a search."""
        template, match, frame = track.template, track.match, self.timeline.frame
        pose = None if match is None else match.pose
        track.alike = pose is not None
        wait = min(self.timeline.frames_in(ALIGN, ALIGN_FRAMES), i64(ALIGN_FRAMES))
        if not track.confirmed:
            wait = self.timeline.frames_in(CHECK, 1)
        settled = frame - track.aligned < wait and not self._is_due(track)
        if pose is not None and settled:
            pose.sureness = track.pose.sureness
            return pose
        track.aligned = frame
        if pose is not None:  # only all the stages together tell how sure it is
            pose = self.finder.refine(pyramid, pose, rough=not track.confirmed or track.former is not None)
        pose = pose or self.finder.follow(pyramid, track.pose)
        if pose is not None and template is not None and not track.alike:  # it may only have moved too fast
            track.alike = template.find(pyramid, pose) is not None
        return pose

    def _search(self, pyramid: Pyramid, followed: list[Track], missing: list[Track]) -> None:
        """Recover the missing tracks and start new ones, as far as the lookout searches this frame."""
        frame, sure = self.timeline.frame, self.finder.sure
        just_lost = [track for track in self.lost if frame - track.seen <= EAGER and track.confirmed]
        known, lost = [track.pose for track in followed], [track.pose for track in missing + just_lost]
        poses = self.lookout.search(pyramid, known, lost)
        for track in followed:
            if sure and track.pose.sureness >= sure:
                track.unseen = 0
            elif self.lookout.has_searched(track.pose):
                track.unseen += 1
        if self.pictures:
            self._forget_pictures(poses)
        for pose in poses:
            owner = _track_at(pose, pose.size(), followed)
            if owner is not None:
                surer = pose is not owner.pose and pose.sureness >= max(sure, owner.pose.sureness)
                if surer and _alike_in_size(pose, owner.pose):
                    owner.pose, owner.aligned = pose, frame
                if pose is owner.pose:
                    owner.unseen = 0
            elif not any(_stays(pose, picture.pose) for picture in self.pictures):
                # It may have moved fast. A face that was there a moment ago need not be found as surely.
                owner = _track_at(pose, (2 if pose.sureness >= sure else 1) * pose.size(), missing)
                if owner is not None:
                    missing.remove(owner)
                    owner.pose, owner.aligned, owner.alike = pose, frame, False
                elif self.finder.is_find(pose, self.lookout.smallest):
                    self.tracks.append(Track(pose, Evidence(self.pooling, 0), frame))
        if missing or followed:
            self._lose(missing + [track for track in followed if track.unseen > MAX_UNSEEN])

    def _forget_pictures(self, poses: list[Pose]) -> None:
        """Only a search of the whole frame can miss a picture, since no other looks for every size."""
        for picture in self.pictures:
            if among(picture.pose, poses):
                picture.unseen = 0
            elif self.lookout.swept == self.timeline.frame:
                picture.unseen += 1
        self.pictures = [picture for picture in self.pictures if picture.unseen < GONE]

    def _is_alive(self, track: Track) -> bool:
        """Whether to go on with a track: not if it proves a phantom, or a picture that never moves."""
        timeline = self.timeline
        if not track.confirmed:
            track.sure += 1 if track.pose.sureness >= self.finder.sure else -1
            track.confirmed = track.sure >= self._frames_to_confirm()
            if track.sure <= 0:
                return False
        if not _stays(track.pose, track.anchor):
            track.anchor, track.anchored, track.lively = track.pose, timeline.frame, True
        patience = max(timeline.frames_in(STILL, STILL_FRAMES), i64(LEAST_STILL_FRAMES))
        patience *= LIVELY if track.lively else 1
        if timeline.frame - track.anchored < patience or not self.finder.can_follow:
            return True
        self.pictures, track.unseen = [*self.pictures, track][-MAX_PICTURES:], 0
        return False

    def _frames_to_confirm(self) -> i64:
        """At a slow rate, a visit may last only a frame or two."""
        interval = self.timeline.interval
        least: i64 = 1 if interval > 1.5 else 2 if interval > 0.25 else CONFIRM_FRAMES
        return max(self.timeline.frames_in(CONFIRM, 0), least)

    def _lose(self, tracks: list[Track]) -> None:
        if tracks:
            self.lost = (self.lost + tracks)[-MAX_LOST:]
            self.tracks = [track for track in self.tracks if track not in tracks]

    def _is_due(self, track: Track) -> bool:
        """Whether a face that looks as it did in the last frame must be judged all the same."""
        evidence, look, now = track.evidence, track.look, track.template
        named = evidence.named >= 0
        close = not named and track.score > self.pooling.lost_score
        if evidence.frames < (SETTLED_CLOSE if close else SETTLED) or evidence.unsupported:
            return True
        if track.former is not None and self._is_telling(track):
            return True
        if not named and 8 * _width(track.pose) > 9 * track.widest:  # it is nearer, or less turned
            return True
        wait = JUDGE_SAME
        if look is None or now is None or not now.resembles(look, SIMILAR):
            # A named face that changes little by little may be another's that slides in front.
            wait = 0.0 if named else JUDGE_CLOSE if close else JUDGE_FAR
        usual: i64 = round(wait * USUAL_RATE)
        return self.timeline.frame - track.judged >= min(self.timeline.frames_in(wait, usual), 3 * usual)

    def _is_telling(self, track: Track) -> bool:
        """Whether the view can show that the face is another's.

        A hand changes a face too, but over several frames, and it leaves the finder less sure. A dark or
        distant camera never gives a fair view, so a named face that jumps is not given the benefit of that.
        """
        if track.flaw is not None:
            return track.jumped and track.last_name >= 0
        return track.jumped or track.pose.sureness >= PLAIN * self.finder.sure

    def _sighting(self, pyramid: Pyramid, track: Track) -> Sighting:
        frame = self.timeline.frame
        track.box = box = self.finder.box(pyramid, track.pose)
        before, now = track.template, track.match
        if self.finder.can_follow and (now is None or now.pose is not track.pose):
            now = template_at(pyramid, track.pose)
        track.template = now
        if track.former is None:
            track.jumped = before is None or now is None or not now.resembles(before, RELATED)
        if not track.alike or (track.aligned == frame and self._is_due(track)):
            self._judge(pyramid, track)
        track.seen, track.confirmed = frame, track.confirmed or track.score >= 0
        sighting = self.classifier.sighting(box, track.nearest, track.score, int(track.id))
        sighting.continues, sighting.flaw = self._continued_by(track), track.flaw
        sighting.confirmed = track.confirmed
        return sighting

    def _judge(self, pyramid: Pyramid, track: Track) -> None:
        """Add this frame to the track's evidence, afresh if the face has changed, and give a verdict."""
        classifier = self.classifier
        track.flaw, track.look = self.finder.flaw(pyramid, track.pose), track.template
        vector = classifier.extractor.describer.describe(self.finder.clearest(pyramid), track.pose)
        scores = classifier.scores(vector)
        fair, former = track.flaw is None, track.former
        if not track.id:
            self._reidentify(track, vector)
        elif former is not None and former.admits(vector, scores):
            track.evidence, track.former = former, None
        elif former is not None and self._is_telling(track):  # for two frames now, it has been someone else
            replaced = Track(track.pose, former, track.judged)
            replaced.id, replaced.box, replaced.last_name = track.id, track.box, track.last_name
            self._reidentify(track, vector)
            self._lose([replaced])
        elif not track.evidence.admits(vector, scores):  # the name is withdrawn, with its evidence
            # A head that turns changes little from frame to frame, and a poor view proves nothing.
            if former is None and not track.alike and (track.evidence.fair or track.last_name >= 0):
                track.former = track.evidence
            track.evidence = Evidence(self.pooling, track.evidence.tries)
        evidence = track.evidence
        if fair and not evidence.fair and evidence.named < 0:  # the poor views so far would only delay a name
            evidence.frames = 0
        nearest, score = classifier.best_name(scores)
        evidence.check_support(nearest, score)
        track.nearest, track.score = classifier.best_name(evidence.add(vector, scores))
        evidence.record(track.nearest if track.score >= 0 else -1, scores)
        evidence.fair = evidence.fair or fair
        track.judged, track.widest = self.timeline.frame, max(track.widest, _width(track.pose))
        if track.score >= 0:
            track.last_name = track.nearest

    def _reidentify(self, track: Track, vector: vec[i16]) -> None:
        """Give a face that has just appeared its id and fresh evidence. It must be recognised afresh.

        One that resembles a lost track keeps its count of failed tries and, if it returns soon, its id.
        So does one that returns soon to the place of a nameless one, if either view is too poor to compare.
        """
        track.id, track.evidence, track.former = 0, Evidence(self.pooling, 0), None
        track.began, track.last_name = self.timeline.frame, -1
        alike = [lost for lost in self.lost if (lost.former or lost.evidence).resembles(vector)]
        unclear = [
            lost
            for lost in self.lost
            if lost.confirmed and self._just_left(lost) and overlap(lost.box, track.box)
            if lost.last_name < 0 and (track.flaw is not None or not (lost.former or lost.evidence).fair)
        ]
        if alike or unclear:
            earlier = (alike or unclear)[-1]
            evidence = earlier.former or earlier.evidence
            self.lost.remove(earlier)
            track.evidence.tries = evidence.tries if evidence.named < 0 else 0
            if self._just_left(earlier):
                track.id, track.last_name = earlier.id, earlier.last_name
                track.confirmed, track.lively = track.confirmed or earlier.confirmed, earlier.lively
                track.anchor, track.anchored = earlier.anchor, earlier.anchored
                if not alike and evidence.fair:
                    track.former, track.jumped = evidence, True  # the first fair view will tell
        if not track.id:
            track.id = self.timeline.new_track()

    def _continued_by(self, track: Track) -> int | None:
        """The id of a named track that was just lost at this place, if this one is plausibly the same person.

        A turn of the head can change a face too much for `_reidentify`, while its name stays the nearest.
        A poor view without a name may be anyone's.
        """
        unclear = track.flaw is not None and track.score < 0
        if self.lost and (unclear or track.score > self.pooling.lost_score):
            for earlier in reversed(self.lost):
                same = earlier.last_name >= 0 and (unclear or earlier.last_name == track.nearest)
                follows = same and earlier.seen < track.began
                if follows and self._just_left(earlier) and overlap(earlier.box, track.box):
                    return int(earlier.id)
        return None

    def _just_left(self, lost: Track) -> bool:
        frames = max(self.timeline.frames_in(RETURN_SECONDS, RETURN_FRAMES), i64(RETURN_FRAMES))
        return self.timeline.frame - lost.seen <= frames


def _fits(pyramid: Pyramid, pose: Pose) -> bool:
    """Whether a followed pose is still in the frame, and small enough that its products cannot overflow."""
    limit = 4 * ONE * max(pyramid.width, pyramid.height)
    longest = max(max(pose.ux, pose.uy), max(pose.vx, pose.vy))
    backwards = min(min(pose.ux, pose.uy), min(pose.vx, pose.vy))
    return in_frame(pyramid, pose) and max(longest, -backwards) < limit


def _width(pose: Pose) -> i64:
    """The length of the pose's axis from ear to ear, roughly, which shrinks as the head turns."""
    across, down = max(pose.ux, -pose.ux), max(pose.uy, -pose.uy)
    return max(across, down) + (min(across, down) >> 2)


def _alike_in_size(a: Pose, b: Pose) -> bool:
    return max(a.size(), b.size()) < 2 * min(a.size(), b.size())


def _stays(pose: Pose, anchor: Pose) -> bool:
    """Whether the centre is within a twelfth of a width of the anchor's, and each axis within a sixth."""
    move = max(_distance(pose.x, anchor.x), _distance(pose.y, anchor.y))
    across = max(_distance(pose.ux, anchor.ux), _distance(pose.uy, anchor.uy))
    down = max(_distance(pose.vx, anchor.vx), _distance(pose.vy, anchor.vy))
    return 6 * max(2 * move, max(across, down)) <= anchor.size()


def _distance(a: i64, b: i64) -> i64:
    return max(a - b, b - a)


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
