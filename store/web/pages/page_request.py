"""One visit to a page: who is looking, what they typed, and how links are made."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import parse_qsl, quote, urlencode

from aiohttp import web

from store.errors import BadRequestError, DriftlogError, RenamedError, UnauthenticatedError
from store.service.access import NOBODY, Principal
from store.service.store import Store
from store.web.context import Context
from store.web.pages.inputs import cleaned, read_fields
from store.web.pages.rendering import render, sentence
from store.web.pages.session import SessionCookie, check_same_origin

Q = TypeVar("Q")

PAGE_SIZE = 100
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}
# The cursors of earlier pages travel in the link, and a link must stay short.
_MAX_BACK_CHARACTERS = 2000
_PAGING = ("after", "back", "start")


@dataclass(frozen=True)
class PageRequest:
    request: web.Request
    context: Context
    by: Principal = NOBODY
    session: SessionCookie | None = None
    # What is wrong with each field, by its name. The empty name stands for a form as a whole.
    problems: dict[str, str] = field(default_factory=dict)
    # The fields of a form that did not go through, to fill it with again.
    typed: dict[str, str] = field(default_factory=dict)

    @property
    def store(self) -> Store:
        return self.context.store

    def text(self, name: str) -> str:
        return cleaned(self.request.query.get(name, ""))

    def query(self, shape: type[Q], *only: str) -> Q:
        """Read the query, or `only` these fields. One that is wrong takes its default, and is noted in `problems`."""
        given = {name: it for name, it in self.request.query.items() if name in only or not only}
        found = read_fields(given, shape, self.problems)
        try:
            return shape(**found)
        except TypeError:
            raise BadRequestError(f"this link lacks a valid `{'`, `'.join(self.problems)}`") from None

    @contextmanager
    def blaming(self, name: str) -> Iterator[None]:
        """Put a refusal beside this field, where it would otherwise replace the page."""
        try:
            yield
        except DriftlogError as error:
            is_ours = error.status >= HTTPStatus.INTERNAL_SERVER_ERROR
            if is_ours or isinstance(error, RenamedError | UnauthenticatedError):
                raise
            self.problems[name] = sentence(str(error))

    def link(self, path: str, **query: object) -> str:
        given = urlencode({name: value for name, value in query.items() if value is not None}, True, errors="replace")
        return f"{self.context.prefix}/ui/{quote(path, errors='replace')}{'?' if given else ''}{given}"

    @property
    def here(self) -> str:
        """This page, relative to /ui/."""
        return self.request.path.removeprefix(self.context.prefix + "/ui").removeprefix("/ui").lstrip("/")

    def same_page(self, **changes: object) -> str:
        query = self.request.query
        kept = {name: query.getall(name) for name in query if name not in ("done", "path")}
        return self.link(self.here, **kept | changes)

    def first_page(self, **changes: object) -> str:
        return self.same_page(**dict.fromkeys(_PAGING) | changes)

    def next_page(self, cursor: object) -> str:
        after = self.request.query.get("after")
        back = [*self.request.query.getall("back", []), after] if after else [""]
        while sum(len(it) + 6 for it in back) > _MAX_BACK_CHARACTERS and back[1:]:
            del back[0]
        return self.same_page(after=cursor, back=back)

    def previous_page(self) -> str | None:
        *back, cursor = self.request.query.getall("back", [None])
        return None if cursor is None else self.same_page(after=cursor or None, back=back)

    def same_page_of(self, stack: str) -> str:
        """Links in old alerts name a stack as it was called then."""
        if "stack" in self.request.match_info:
            return self.link(f"stacks/{stack}", **{it: self.text(it) for it in ("tab", "at") if self.text(it)})
        return self.same_page(stack=stack)

    def page(self, template: str, status: int | None = None, /, **values: Any) -> web.Response:
        body = render(template, visit=self, link=self.link, given=self.request.query, **values)
        status = status or (HTTPStatus.BAD_REQUEST if self.problems else HTTPStatus.OK)
        return web.Response(body=body, status=status, content_type="text/html", charset="utf-8", headers=HEADERS)

    def go_to(self, url: str) -> web.Response:
        return web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": url})

    async def form(self) -> dict[str, str]:
        """A field that is sent several times, as checkboxes are, becomes a list with commas."""
        check_same_origin(self.request, self.context)
        body = await self.context.body_reader.small(self.request)
        fields: dict[str, list[str]] = {}
        for name, value in parse_qsl(body.decode(errors="replace")):
            fields.setdefault(name, []).append(value)
        return {name: ",".join(values) for name, values in fields.items()}

    def filled(self, form: Mapping[str, str], shape: type[Q]) -> Q | None:
        """Return None if a field is wrong."""
        found = read_fields(form, shape, self.problems)
        return None if self.problems else shape(**found)
