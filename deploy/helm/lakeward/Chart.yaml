apiVersion: v2
name: lakeward
description: A pool of Lakeward nodes, which take Kafka producers' records and commit them to Delta tables
type: application
version: 0.1.0
kubeVersion: ">=1.25.0-0"
