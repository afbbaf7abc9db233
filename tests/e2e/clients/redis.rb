require "redis"

sentinels = ENV.fetch("SUPERVISORS").split(",").map { |port| { host: "127.0.0.1", port: port.to_i } }
client = Redis.new(url: "redis://main", sentinels: sentinels, role: :master)

loop do
  begin
    client.incr("counter")
  rescue Redis::BaseError => error
    warn error.inspect
  end
  sleep 0.02
end
