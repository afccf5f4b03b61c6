package kafka

var adminAPIs []api
