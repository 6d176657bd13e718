from typing import Any

from django.contrib.auth import password_validation
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from chat import audit, limits
from chat.accounts import addresses, erasure, rights, suspension
from chat.accounts.credentials import Credential
from chat.api.base import View, hold_headers
from chat.api.paging import OffsetQuery
from chat.api.schema import Shape, Text
from chat.errors import Refusal
from chat.notes import keeping
from chat.people import groups
from chat.usage import budgets
from memory.models import User
from memory.storage import writing

_LIMITS = ["tier", "daily_token_limit", "monthly_cost_limit"]


class GroupNames(serializers.ListField):
    child = serializers.CharField(max_length=150)

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=limits.GROUPS_OF_A_USER, **options)

    def to_representation(self, data: Any) -> Any:
        return sorted(group.name for group in data.all())


class UserSerializer(serializers.ModelSerializer[User]):
    username = serializers.CharField(read_only=True)
    email = serializers.CharField(read_only=True, help_text="May be empty.")
    tier = serializers.CharField(read_only=True)
    groups = GroupNames(read_only=True)

    class Meta:
        model = User
        fields = ["id", "username", "email", "is_active", "is_staff", "awaiting_approval", "groups", *_LIMITS]
        read_only_fields = fields


class NewUser(serializers.ModelSerializer[User]):
    groups = GroupNames(required=False)

    class Meta:
        model = User
        fields = ["username", "password", "email", "groups", *_LIMITS]
        extra_kwargs = {"password": {"trim_whitespace": False}}

    def validate_username(self, name: str) -> str:
        name = User.normalize_username(name)
        if User(username=name).has_a_namesake():
            raise serializers.ValidationError("A user with that username already exists.")
        return name

    def validate_password(self, password: str) -> str:
        names = {field: str(self.initial_data.get(field, "")) for field in ("username", "email")}
        password_validation.validate_password(password, User(**names))
        return password


class UserChange(serializers.ModelSerializer[User]):
    groups = GroupNames(required=False)

    class Meta:
        model = User
        fields = ["is_active", "email", "groups", *_LIMITS]


class Allowance(Shape):
    limit = serializers.FloatField()
    used = serializers.FloatField()
    left = serializers.FloatField()
    is_nearly_spent = serializers.BooleanField(help_text="From 80% on.")
    resets_at = serializers.DateTimeField()


class SharedAllowance(Allowance):
    group = serializers.CharField()


def _serialized(allowance: budgets.Allowance | None) -> Any:
    return Allowance(allowance).data if allowance else None


class MeSerializer(UserSerializer):
    daily_tokens = serializers.SerializerMethodField()
    monthly_cost = serializers.SerializerMethodField()
    shared_monthly_costs = serializers.SerializerMethodField()
    notes = serializers.BooleanField(source="keeps_notes", read_only=True)

    class Meta(UserSerializer.Meta):
        fields = [
            *UserSerializer.Meta.fields,
            "daily_tokens",
            "monthly_cost",
            "shared_monthly_costs",
            "instructions",
            "notes",
        ]

    @extend_schema_field(Allowance(allow_null=True))
    def get_daily_tokens(self, user: User) -> Any:
        return _serialized(budgets.daily_tokens(user))

    @extend_schema_field(Allowance(allow_null=True))
    def get_monthly_cost(self, user: User) -> Any:
        return _serialized(budgets.monthly_cost(user))

    @extend_schema_field(SharedAllowance(many=True))
    def get_shared_monthly_costs(self, user: User) -> Any:
        return [_serialized(allowance) | {"group": group.name} for group, allowance in budgets.shared_by(user)]


class MeChange(Shape):
    instructions = Text(allow_blank=True, help_text=f"At most {limits.INSTRUCTION_CHARACTERS} characters.")
    notes = serializers.BooleanField(help_text="While this is false, no model reads or writes the user's notes.")


class Users(View):
    serializer_class = UserSerializer

    @extend_schema(parameters=[OffsetQuery], responses=UserSerializer(many=True))
    def get(self, request: Request) -> Response:
        rights.require(self.user, "view_user")
        audit.record(self.user, "list-users")
        return self.list_response(User.objects.prefetch_related("groups").order_by("id"))

    @extend_schema(request=NewUser, responses={201: UserSerializer})
    def post(self, request: Request) -> Response:
        rights.require(self.user, "add_user")
        given = self.read_body(NewUser)
        its_groups = groups.named(given.pop("groups", []))
        password = given.pop("password")
        user = User(**given | {"email": User.objects.normalize_email(given.get("email"))})
        user.set_password(password)  # which is slow, and so comes before the transaction
        with writing():
            user.save()
            groups.set_groups(self.user, user, its_groups)
            audit.record(self.user, "add", user)
        return Response(UserSerializer(user).data, 201)


class OneUser(View):
    @extend_schema(request=UserChange, responses=UserSerializer)
    def patch(self, request: Request, id: int) -> Response:
        rights.require(self.user, "view_user")
        user = get_object_or_404(User, pk=id)
        given = self.read_body(UserChange, user)
        active = given.pop("is_active", None)
        only_sets_active = active is not None and not given  # for which the right to suspend is enough
        if not only_sets_active:
            rights.require(self.user, "change_user", over=user.pk)
        with writing(user.pk):
            has_set_active = active is not None and suspension.set_active(self.user, user, active)
            if given:
                self._change(user, given)
            elif not has_set_active:  # the answer still shows the user
                audit.record(self.user, "view", user)
        return Response(UserSerializer(user).data)

    def _change(self, user: User, given: dict[str, Any]) -> None:
        audit.record(self.user, "change", user, detail=", ".join(given))
        if "groups" in given:
            groups.set_groups(self.user, user, groups.named(given.pop("groups")))
        if given.get("email") and user.owner_id:
            raise Refusal("email: An app's end user has no address.")
        has_new_address = given.get("email", user.email) != user.email
        User.objects.filter(pk=user.pk).update(**given)
        user.refresh_from_db()
        if has_new_address:
            addresses.forget_others(user)


class Me(View):
    serializer_class = MeSerializer

    def takes_key(self, credential: Credential) -> bool:
        """A key erases only an end user. Any other key that names one is refused for that."""
        return self.request.method != "DELETE" or bool(credential.end_user)

    def get(self, request: Request) -> Response:
        return Response(MeSerializer(self.user).data)

    @extend_schema(request=MeChange)
    def patch(self, request: Request) -> Response:
        given = self.read_body(MeChange, self.user)
        if "instructions" in given:
            keeping.set_instructions(self.user, given["instructions"])
        if "notes" in given:
            keeping.set_enabled(self.user, given["notes"])
        return Response(MeSerializer(self.user).data)

    def delete(self, request: Request) -> Response:
        """Erase the account, with every chat."""
        headers = hold_headers(self.user.chats.all())
        erasure.erase(self.user)
        return Response(status=204, headers=headers)
