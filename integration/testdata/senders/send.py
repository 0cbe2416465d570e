"""Sends $API_KEY with the client that the first argument names."""
import asyncio
import os
import sys

KEY = os.environ.get("API_KEY", "")
URL = "https://api.openai.com/v1/models"
HEADERS = {"Authorization": "Bearer " + KEY}


def with_requests():
    import requests
    requests.get(URL, headers=HEADERS).raise_for_status()


def with_httpx():
    import httpx
    httpx.get(URL, headers=HEADERS).raise_for_status()


def with_httplib2():
    import httplib2
    httplib2.Http().request(URL, headers=HEADERS)


def with_openai():
    import openai
    openai.OpenAI(api_key=KEY).models.list()


def with_slack():
    import slack_sdk
    slack_sdk.WebClient(token=KEY).auth_test()


def with_grpc():
    import grpc
    with grpc.secure_channel("api.openai.com:443", grpc.ssl_channel_credentials()) as channel:
        channel.unary_unary("/made.Up/Call")(b"", metadata=[("authorization", "Bearer " + KEY)], timeout=20)


def with_boto3():
    import boto3
    import botocore.config
    config = botocore.config.Config(signature_version="s3")  # the test's server can check this kind
    boto3.client("s3", "us-east-1", aws_access_key_id="made-up", aws_secret_access_key=os.environ["AWS_SECRET_ACCESS_KEY"],
                 config=config).list_buckets()


def with_urllib3():
    import urllib3
    urllib3.request("GET", URL, headers=HEADERS)


def with_aiohttp():
    import aiohttp

    async def get():
        async with aiohttp.ClientSession(raise_for_status=True) as session:
            await session.get(URL, headers=HEADERS)
    asyncio.run(get())


def with_stripe():
    import stripe
    stripe.ca_bundle_path = os.environ["TEST_CA"]  # in place of its own file, which has the real host's CA
    stripe.Balance.retrieve(api_key=KEY)


globals()["with_" + sys.argv[1]]()
