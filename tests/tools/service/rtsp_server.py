"""GStreamer's RTSP server, for the system's Python: rtsp_server.py CLIP.mp4 PORT USER PASSWORD.

It serves the clip at rtsp://127.0.0.1:PORT/door, and prints its port once it listens.
"""

import sys

import gi

gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402

clip, port, user, password = sys.argv[1:]
Gst.init(None)
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(f"( filesrc location={clip} ! qtdemux ! rtph264pay name=pay0 config-interval=-1 )")
permissions, token, auth = (
    GstRtspServer.RTSPPermissions(),
    GstRtspServer.RTSPToken(),
    GstRtspServer.RTSPAuth(),
)
for permission in "media.factory.access", "media.factory.construct":
    permissions.add_permission_for_role("viewer", permission, True)
factory.set_permissions(permissions)
token.set_string("media.factory.role", "viewer")
auth.set_supported_methods(GstRtsp.RTSPAuthMethod.DIGEST)
auth.add_digest(user, password, token)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
server.set_auth(auth)
server.get_mount_points().add_factory("/door", factory)
server.attach(None)
print(server.get_bound_port(), flush=True)
GLib.MainLoop().run()
