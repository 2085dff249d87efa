"""Python loads this before moto's server starts. moto has no settings for these things."""

import datetime
import gc
import io
import mmap
import os
import struct
import urllib.request

# Loading a service makes many objects and little garbage.
gc.set_threshold(200_000)

import moto.core.utils
import werkzeug.serving
import werkzeug.test

# Mapped rather than read each time, as moto asks the time for every message in a queue.
with open(os.environ["MOTO_CLOCK_OFFSET_FILE"], "rb") as file:
    offset = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
real_utcnow = moto.core.utils.utcnow


def utcnow():
    """The real time plus the offset of the stage's clock, which a file holds in milliseconds."""
    return real_utcnow() + datetime.timedelta(milliseconds=struct.unpack("d", offset)[0])


def invoke(_function, event, *_headers):
    """Posts a Lambda function's event to the test, as moto would need Docker to run the function."""
    return urllib.request.urlopen(os.environ["MOTO_LAMBDA_RUNNER"], event.encode()).read()


moto.core.utils.utcnow = utcnow

# This loads services, which must find the clock above.
import shortcuts


class KeepAlive(werkzeug.serving.WSGIRequestHandler):
    """werkzeug closes every connection, so each call would cost a new one and a new thread."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle_expect_100(self):
        return self.connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n") is None

    def run_wsgi(self):
        environ = self.make_environ()
        # The whole body is read first, so that the next request starts where it should.
        length = -1 if "wsgi.input_terminated" in environ else int(environ.get("CONTENT_LENGTH", 0))
        environ["wsgi.input"] = io.BytesIO(environ["wsgi.input"].read(length))
        chunks, status, headers = werkzeug.test.run_wsgi_app(self.server.app, environ)
        body = b"".join(chunks)
        if self.command != "HEAD":
            headers["Content-Length"] = len(body)
        self.send_response(int(status[:3]))
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


werkzeug.serving.WSGIRequestHandler = KeepAlive

if "MOTO_LAMBDA_RUNNER" in os.environ:
    import moto.awslambda.models
    import moto.settings

    moto.awslambda.models.LambdaFunction.invoke = invoke
    moto.settings.moto_server_host = lambda: "http://127.0.0.1"
