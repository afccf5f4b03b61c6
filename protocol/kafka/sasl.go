package kafka

var saslAPIs []api
