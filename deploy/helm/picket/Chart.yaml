apiVersion: v2
name: picket
description: One Valkey or Redis primary and its replicas, supervised by Picket
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">= 1.25.0-0"
