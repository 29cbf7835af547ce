"""What the examples share: a channel, and the rule for repeating a call."""

import sys
import time

import grpc

# A node or a proxy was out of reach, or too slow. The call may or may not have happened.
PASSING = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.CANCELLED,
}


def connect(target):
    """`target` is one node or a proxy, or several nodes as `ipv4:HOST:PORT,HOST:PORT`."""
    options = {
        "grpc.lb_policy_name": "round_robin",
        "grpc.max_reconnect_backoff_ms": 1000,
        # Pings find a node that has frozen.
        "grpc.keepalive_time_ms": 2000,
        "grpc.http2.ping_timeout_ms": 3000,
        "grpc.http2.max_pings_without_data": 0,
    }
    return grpc.insecure_channel(target, list(options.items()))


def wait_out(error):
    """Raises the error unless the same request may yet succeed."""
    is_ours = "keelson-code" in dict(error.trailing_metadata() or ())
    is_reset = not is_ours and error.code() == grpc.StatusCode.INTERNAL
    if error.code() not in PASSING and not is_reset:
        raise error
    print(f"trying again: {error.details()}", file=sys.stderr)
    time.sleep(0.1)


def settle(method, request):
    """Sends the same request until it has a definite outcome."""
    while True:
        try:
            return method(request, timeout=3)
        except grpc.RpcError as error:
            wait_out(error)
