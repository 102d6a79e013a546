frontend.enableServerVersionCheck: [{value: false}]
# At the default, every task waits 50 ms for its turn.
history.transferProcessorMaxPollRPS: [{value: 1000}]
system.enableActivityEagerExecution: [{value: true}]
