apiVersion: v2
name: weir
description: A rate limiter cluster that needs no Redis
version: 0.1.0
