from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families


def scrape(process):
    """The samples that a running process serves."""
    connection = HTTPConnection(process.http.removeprefix("http://"), timeout=30)
    connection.request("GET", "/metrics")
    text = connection.getresponse().read().decode()
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]
