# Every flag of `lakeward serve --help` is a key here, with _ for -.

# The only copy of records that are acknowledged and not yet committed.
data: /var/lib/lakeward/wal
# A directory, or an s3://, gs:// or azblob:// URL.
lake: /var/lib/lakeward/lake

# To serve other machines, run `lakeward user add`, chown its file to lakeward, and set these:
# users: /etc/lakeward/users.yaml
# kafka: 0.0.0.0:9092
# http: 0.0.0.0:8081
