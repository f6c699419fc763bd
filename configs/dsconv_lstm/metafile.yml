Collections:
  - Name: DSconv-LSTM
    README: configs/dsconv_lstm/README.md
    Paper:
      Title: "DSconv-LSTM: lightweight video action recognition model for edge embedded devices"

Models:
  - {Name: conv_lstm_mobilenetv2_weizmann, In Collection: DSconv-LSTM, Config: configs/dsconv_lstm/conv_lstm_mobilenetv2_weizmann.py}
  - {Name: conv_lstm_vgg16_olympic, In Collection: DSconv-LSTM, Config: configs/dsconv_lstm/conv_lstm_vgg16_olympic.py}
  - {Name: conv_lstm_vgg16_ucf11, In Collection: DSconv-LSTM, Config: configs/dsconv_lstm/conv_lstm_vgg16_ucf11.py}
  - {Name: conv_lstm_vgg19_olympic, In Collection: DSconv-LSTM, Config: configs/dsconv_lstm/conv_lstm_vgg19_olympic.py}
  - {Name: conv_lstm_vgg19_ucf11, In Collection: DSconv-LSTM, Config: configs/dsconv_lstm/conv_lstm_vgg19_ucf11.py}
  - {Name: dsconv_lstm_mobilenetv2_ucf11, In Collection: DSconv-LSTM, Config: configs/dsconv_lstm/dsconv_lstm_mobilenetv2_ucf11.py}
  - {Name: dsconv_lstm_mobilenetv2_weizmann, In Collection: DSconv-LSTM, Config: configs/dsconv_lstm/dsconv_lstm_mobilenetv2_weizmann.py}
  - {Name: dsconv_lstm_vgg16_olympic, In Collection: DSconv-LSTM, Config: configs/dsconv_lstm/dsconv_lstm_vgg16_olympic.py}
  - {Name: dsconv_lstm_vgg16_ucf11, In Collection: DSconv-LSTM, Config: configs/dsconv_lstm/dsconv_lstm_vgg16_ucf11.py}
  - {Name: dsconv_lstm_vgg19_olympic, In Collection: DSconv-LSTM, Config: configs/dsconv_lstm/dsconv_lstm_vgg19_olympic.py}
  - {Name: dsconv_lstm_vgg19_ucf11, In Collection: DSconv-LSTM, Config: configs/dsconv_lstm/dsconv_lstm_vgg19_ucf11.py}
