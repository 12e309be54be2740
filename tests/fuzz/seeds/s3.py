PAGE = """<?xml version="1.0" encoding="UTF-8"?>
<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/"><Prefix>t/</Prefix>
<NextContinuationToken>dC9i=</NextContinuationToken><IsTruncated>true</IsTruncated>
<Contents><Key>t/a+b%2B%C3%A9&amp;</Key><LastModified>2025-01-20T14:49:07.125Z</LastModified>
<Size>10</Size></Contents><Contents><Key>t/folder/</Key><Size>0</Size></Contents>
<CommonPrefixes><Prefix>t/_versions/</Prefix></CommonPrefixes>{}</ListBucketResult>"""
ERROR = """<!DOCTYPE Error><Error><Code>AuthorizationHeaderMalformed</Code>
<Message>The region 'é' is wrong</Message><Region>eu-west-1</Region></Error>"""
BLOBS = """<EnumerationResults><Blobs><Blob><Name Encoded="true">t/a%EF%BF%BF</Name><Properties>
<Last-Modified>Mon, 20 Jan 2025 14:49:07 GMT</Last-Modified><Content-Length>1</Content-Length>
<ResourceType>directory</ResourceType></Properties></Blob><BlobPrefix><Name>t/d/</Name></BlobPrefix>
</Blobs><NextMarker>2!x</NextMarker></EnumerationResults>"""
JSON_ERROR = '{"error": {"status": "NOT_FOUND", "message": "a\\nb"}, "error_description": "c"}'
PROFILES = """\ufeff; comment
[default]\r
aws_access_key_id=key
aws_secret_access_key = secret ; comment
[profile "work"] # comment
Region = eu-west-1
role_arn = arn
credential_process = print --json
s3 =
  addressing_style = virtual
"""
PRINTED = """{"Version": 1, "AccessKeyId": "key", "SecretAccessKey": "s\\u00e9cret",
"SessionToken": "token", "Expiration": "2030-01-02T03:04:05.678%s"}"""


def seeds():
    texts = [PAGE.format(""), PAGE.format("<EncodingType>url</EncodingType>"), PROFILES]
    texts += [ERROR, ERROR.removeprefix("<!DOCTYPE Error>"), PRINTED % "Z", PRINTED % "-07:00"]
    for text in [*texts, BLOBS, JSON_ERROR]:
        yield text.encode()
        yield text.encode() + b"\n"
