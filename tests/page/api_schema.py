"""Prints the JSON Schema of the server's bodies, from which the page gets its types."""

import json

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from taskfit.schema import Record
from taskfit.serving import schemas
from taskfit.serving.sheets import model_routes, routes, transfer, views


class ForTypeScript(GenerateJsonSchema):
    def field_is_required(self, field, total):
        """A response holds its defaults too."""
        return True

    def field_title_should_be_set(self, schema):
        """Each title would become a type of its own."""
        return False

    def tuple_schema(self, schema):
        """The converter knows tuples only as draft 7 writes them."""
        document = super().tuple_schema(schema)
        document["items"] = document.pop("prefixItems", None) or document["items"]
        return document


def main():
    names = vars(schemas) | vars(views) | vars(routes) | vars(model_routes) | vars(transfer)
    models = [m for m in names.values() if isinstance(m, type) and issubclass(m, Record)]
    inputs = [(model, "validation") for model in models]
    print(json.dumps(models_json_schema(inputs, title="Api", schema_generator=ForTypeScript)[1]))


if __name__ == "__main__":
    main()
