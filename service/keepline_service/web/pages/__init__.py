"""The inspector's pages. Each reads a bounded amount, however long the session is."""

from keepline_service.web.pages import contexts, facts, flagged, sessions, tenant, transcript

PAGES = {
    "/": sessions.listing,
    "/session": sessions.overview,
    "/transcript": transcript.listing,
    "/search": transcript.search,
    "/message": transcript.message,
    "/facts": facts.listing,
    "/fact": facts.fact,
    "/contexts": contexts.listing,
    "/context": contexts.context,
    "/trial": contexts.trial,
    "/flagged": flagged.listing,
    "/promises": tenant.promises,
    "/user": tenant.user,
    "/usage": tenant.usage,
}
