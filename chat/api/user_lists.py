"""Importing a list of people."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from chat.accounts import rights
from chat.api.base import View
from chat.api.schema import Shape
from chat.people import importing
from chat.people.planning import Options


class ListOfPeople(Shape):
    file = serializers.FileField()
    dry_run = serializers.BooleanField(default=False, help_text="Say what would happen, and store nothing.")
    create_groups = serializers.BooleanField(default=False, help_text="Or else a row with an unknown group fails.")
    replace_groups = serializers.BooleanField(default=False, help_text="Take people out of groups that it leaves out.")
    no_mail = serializers.BooleanField(default=False, help_text="Return every link, and mail none.")


class FailedRow(Shape):
    row = serializers.IntegerField()
    sheet = serializers.CharField(help_text="Empty unless several sheets have people.")
    cause = serializers.CharField()


class WelcomeLink(Shape):
    username = serializers.CharField()
    url = serializers.CharField()


class ImportedPeople(Shape):
    created = serializers.IntegerField()
    updated = serializers.IntegerField()
    unchanged = serializers.IntegerField()
    failed = FailedRow(many=True)
    ignored = serializers.ListField(child=serializers.CharField(), help_text="Columns and sheets.")
    new_groups = serializers.ListField(child=serializers.CharField())
    mailed = serializers.IntegerField()
    links = WelcomeLink(many=True, help_text="For the new people who get no mail. They are not shown again.")


class ImportUsers(View):
    parser_classes = (MultiPartParser,)

    @extend_schema(request=ListOfPeople, responses=ImportedPeople)
    def post(self, request: Request) -> Response:
        """Add and update people from CSV or a spreadsheet."""
        rights.require(self.user, "add_user")
        given = self.read_body(ListOfPeople)
        file = given["file"]
        options = Options(given["create_groups"], given["replace_groups"])
        if given["dry_run"]:
            result = importing.preview(self.user, file.read(), file.name, options)
        else:
            result = importing.carry_out(self.user, file.read(), file.name, options, by_mail=not given["no_mail"])
        return Response(result.as_json(request.build_absolute_uri("/").rstrip("/")))
