"""drive_aiokafka.py ADDRESS: follows a plan with aiokafka."""

import asyncio

import aiokafka
import plan


async def connect(address, settings, _transactional):
    producer = aiokafka.AIOKafkaProducer(bootstrap_servers=address, **settings)
    await producer.start()
    return producer


async def send(producer, topic, records):
    futures = [await producer.send(topic, **record) for record in records]
    results = await asyncio.gather(*futures, return_exceptions=True)
    return [result if isinstance(result, BaseException) else None for result in results]


loop = asyncio.new_event_loop()
plan.follow(aiokafka.__version__, connect, send, aiokafka.AIOKafkaProducer.stop, loop.run_until_complete)
