"""Says whether Ray's client server at HOST:PORT answers gRPC, with the CA and the optional certificate in the arguments."""
import pathlib
import sys

import grpc
from ray.core.generated import ray_client_pb2, ray_client_pb2_grpc

address, *files = sys.argv[1:]
credentials = grpc.ssl_channel_credentials(*(pathlib.Path(file).read_bytes() for file in files))
server = ray_client_pb2_grpc.RayletDriverStub(grpc.secure_channel(address, credentials))
try:
    server.ClusterInfo(ray_client_pb2.ClusterInfoRequest(type=ray_client_pb2.ClusterInfoType.PING), timeout=30)
    print("answered")
except grpc.RpcError as error:
    print("refused:", error.code())
