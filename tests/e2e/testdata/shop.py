"""A Serve application whose framework redirects /items to /items/."""
from fastapi import FastAPI
from ray import serve

api = FastAPI()


@api.get("/items/")
def items() -> list[str]:
    return ["a book"]


@serve.deployment(ray_actor_options={"num_cpus": 0})
@serve.ingress(api)
class Shop:
    pass


app = Shop.bind()
