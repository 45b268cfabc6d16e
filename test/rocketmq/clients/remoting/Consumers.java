import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageRequestMode;
import org.apache.rocketmq.remoting.protocol.body.Connection;
import org.apache.rocketmq.remoting.protocol.subscription.SubscriptionGroupConfig;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;
import org.apache.rocketmq.tools.command.CommandUtil;

/** The ways to consume. Each scenario uses the topic and group of its own name. */
record Consumers(Clients c) {
    void lite() throws Exception {
        c.producer("lite").send(c.text("lite", "pulled"));
        DefaultLitePullConsumer consumer = c.configure(new DefaultLitePullConsumer(c.named("lite"), c.signer));
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(c.named("lite"), "*");
        consumer.start();
        Clients.require(Clients.body(Clients.eventually(() -> consumer.poll(500).get(0))).equals("pulled"), "another message came");
        consumer.commit();
        DefaultMQAdminExt admin = c.admin();
        Clients.eventually(() -> {
            var offsets = admin.examineConsumeStats(c.named("lite"), c.named("lite")).getOffsetTable().values();
            Clients.require(offsets.stream().mapToLong(queue -> queue.getConsumerOffset()).sum() == 1, "the offset is not committed");
            return null;
        });
        Clients.require(admin.queryTopicConsumeByWho(c.named("lite")).getGroupList().contains(c.named("lite")), "the group is not listed");
        // A client that has just reconnected is listed twice, until the broker sees the first connection end.
        Clients.eventually(() -> {
            var listed = admin.examineConsumerConnectionInfo(c.named("lite")).getConnectionSet().stream().map(Connection::getClientId).toList();
            Clients.require(listed.equals(List.of(consumer.buildMQClientId())), "the group's connections are " + listed);
            return null;
        });
    }

    void filter() throws Exception {
        DefaultMQProducer producer = c.producer("filter");
        for (String size : List.of("1", "9")) {
            Message message = c.text("filter", size);
            message.putUserProperty("size", size);
            producer.send(message);
        }
        DefaultMQPushConsumer consumer = c.consumer("filter");
        consumer.subscribe(c.named("filter"), MessageSelector.bySql("size > 5"));
        Clients.awaitBodies(Clients.inbox(consumer, message -> { }), "9");
    }

    /** With no broker's name, the client sends a message back to the store host that is written in it. */
    @SuppressWarnings("deprecation")
    void retries() throws Exception {
        c.producer("retries").send(c.text("retries", "poison"));
        DefaultMQPushConsumer consumer = c.consumer("retries");
        consumer.setMaxReconsumeTimes(2);
        BlockingQueue<MessageExt> inbox = Clients.inbox(consumer, message -> {
            try {
                System.out.println("store host " + message.getStoreHost());
                consumer.sendMessageBack(message, 0, null);
            } catch (Exception failure) {
                failure.printStackTrace();
            }
        });
        for (int times = 0; times < 3; times++) {
            Clients.require(Clients.next(inbox).getReconsumeTimes() == times, "an attempt is missing");
        }
    }

    /** The first attempt fails, so the second comes from the group's retry topic, and is acknowledged there. */
    void pop() throws Exception {
        DefaultMQAdminExt admin = c.admin();
        SubscriptionGroupConfig group = new SubscriptionGroupConfig();
        group.setGroupName(c.named("pop"));
        for (String master : CommandUtil.fetchMasterAddrByClusterName(admin, Admin.cluster(admin))) {
            admin.createAndUpdateSubscriptionGroupConfig(master, group);
            admin.setMessageRequestMode(master, c.named("pop"), c.named("pop"), MessageRequestMode.POP, 8, Clients.PATIENCE_MS);
        }
        c.producer("pop").send(c.text("pop", "popped"));
        BlockingQueue<MessageExt> inbox = new LinkedBlockingQueue<>();
        DefaultMQPushConsumer consumer = c.consumer("pop");
        consumer.setClientRebalance(false);
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            inbox.addAll(messages);
            return messages.get(0).getReconsumeTimes() == 0 ? ConsumeConcurrentlyStatus.RECONSUME_LATER : ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
        for (int times = 0; times < 2; times++) {
            MessageExt got = Clients.next(inbox);
            Clients.require(got.getProperty("POP_CK") != null && got.getReconsumeTimes() == times, "got " + got);
            System.out.println("store host " + got.getStoreHost());
        }
    }
}
