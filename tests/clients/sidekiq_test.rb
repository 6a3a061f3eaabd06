# frozen_string_literal: true

# A Sidekiq process works off plain, scheduled and failing jobs. It loads this file for the jobs.
ENV.delete('REDIS_PROVIDER')
ENV['REDIS_URL'] = "redis://127.0.0.1:#{ENV.fetch('KVD_PORT')}"

require 'sidekiq'
require 'sidekiq/api'
require 'timeout'

Redis.silence_deprecations = true
Sidekiq.logger.level = Logger::ERROR
Sidekiq.options[:poll_interval_average] = 0.1

# Adds its number to a sum.
class Add
  include Sidekiq::Worker

  def perform(number)
    Sidekiq.redis { |redis| redis.incrby('sum', number) }
  end
end

# Fails, is retried once, and then lies among the dead.
class Fail
  include Sidekiq::Worker
  sidekiq_options retry: 1

  def perform
    raise 'on purpose'
  end
end

def await(what)
  Timeout.timeout(40, RuntimeError, "gave up waiting for #{what}") { sleep 0.02 until yield }
end

def expect(actual, expected)
  raise "expected #{expected.inspect}, got #{actual.inspect}" unless actual == expected
end

return if Sidekiq.server?

Sidekiq::Client.push_bulk('class' => Add, 'args' => (1..100).map { |number| [number] })
Add.perform_in(0.5, 10_000)
Fail.perform_async
expect [Sidekiq::Queue.new.size, Sidekiq::ScheduledSet.new.size], [101, 1]

worker = spawn(RbConfig.ruby, Gem.bin_path('sidekiq', 'sidekiq'), '-r', __FILE__, '-c', '4')
begin
  await('the sum') { Sidekiq.redis { |redis| redis.get('sum') } == '15050' }
  await('a retry') { Sidekiq::RetrySet.new.size == 1 }
  Sidekiq::RetrySet.new.each { |job| job.reschedule(Time.now) }
  await('a dead job') { Sidekiq::DeadSet.new.size == 1 }
  expect(Sidekiq::DeadSet.new.map { |job| job['error_message'] }, ['on purpose'])
  expect(Sidekiq::ProcessSet.new.map { |process| process['concurrency'] }, [4])
ensure
  Process.kill('TERM', worker)
  Process.wait(worker)
end

stats = Sidekiq::Stats.new
expect [stats.processed, stats.failed, stats.enqueued, stats.scheduled_size], [103, 2, 0, 0]
