"""What a question about the data may say."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Name = Annotated[str, Field(max_length=60)]
TableName = Literal["受试者", "访视", "检查", "不良事件", "合并用药"]
Operator = Literal["=", "!=", ">", ">=", "<", "<=", "包含", "期间", "为空", "不为空"]


class Condition(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    field: Name
    op: Operator
    value: Annotated[str, Field(max_length=200, description="多选一写 CR|PR；日期用原话")] = ""


Where = Annotated[list[Condition], Field(max_length=10)]
Names = Annotated[list[Name], Field(max_length=5)]


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid")

    table: TableName
    enrolled_only: bool = False
    where: Where = []
    group_by: Names = []
    summarise: Names = []
    show: Names = []
    sort_by: Name = ""  # a column, with - in front for the largest first
