"""What can be told of a host without looking it up."""


def is_loopback(host: str) -> bool:
    from ipaddress import ip_address  # Most commands start without it.

    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
